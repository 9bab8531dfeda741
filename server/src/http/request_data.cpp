#include "http/request_data.hpp"

#include <functional>

#include "http/method.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t max_kept_request_bytes = 4096;

template <class Container>
void clear_keeping_little(Container& items) noexcept {
    if (items.capacity() * sizeof(typename Container::value_type) > max_kept_request_bytes) {
        Container{}.swap(items);
    }
    items.clear();
}

}  // namespace

[[gnu::noinline]] void request_head::keep_head(std::string_view more) {
    std::vector<char> previous;
    const bool owned = head.data() == own_head_.data();
    if (const std::size_t size = head.size() + more.size(); size > own_head_.capacity()) {
        previous.swap(own_head_);
        own_head_.reserve(more.empty() ? size : std::max(size, 2 * head.size()));
    }
    if (owned && head.data() == own_head_.data()) {
        own_head_.resize(head.size());
    } else {
        own_head_.assign(head.begin(), head.end());
        const auto follow = [this](std::string_view& view) {
            if (!head.empty() && std::less_equal{}(head.data(), view.data()) &&
                std::less_equal{}(view.data(), head.data() + head.size())) {
                view = {own_head_.data() + (view.data() - head.data()), view.size()};
            }
        };
        for (std::string_view* view : {&method_name, &target_text, &encoded_path, &encoded_query}) {
            follow(*view);
        }
        for (field& each : fields) {
            follow(each.name);
            follow(each.value);
        }
        for (std::string_view& param : encoded_params) {
            follow(param);
        }
    }
    own_head_.insert(own_head_.end(), more.begin(), more.end());
    head = {own_head_.data(), own_head_.size()};
}

void request_data::borrow(const request_data& lent) {
    method_name = lent.method_name == "HEAD" ? known_method("GET") : lent.method_name;
    head = lent.head;
    target_text = lent.target_text;
    encoded_path = lent.encoded_path;
    encoded_query = lent.encoded_query;
    fields = lent.fields;
    peer = lent.peer;
    matched_pattern = lent.matched_pattern;
    encoded_params = lent.encoded_params;
    content.borrow(lent.content);
    attachments = lent.attachments;
    from = lent.from;
    context.trace_tag = lent.context.trace_tag;
}

void request_data::clear_additions() noexcept {
    stored_job = nullptr;
    feed = nullptr;
    worker_pool = nullptr;
    read_ahead = {};
    write_late_json = {};
    on_stream_end.clear();
    attachments.clear();
    serialized_attachments.clear();
    context.trace_tag.clear();
    context.pins.clear();
    context.min_level = priority::lowest;
    context.deadline.store(no_deadline, std::memory_order_relaxed);
}

void request_data::clear() noexcept {
    // A chain of assignments would read each view back while it is still being stored, which stalls the CPU.
    for (std::string_view* view :
         {&head, &method_name, &target_text, &encoded_path, &encoded_query, &backend_label}) {
        *view = {};
    }
    matched_pattern = nullptr;
    off_thread = offload_policy::nothing;
    from.reset();
    encoded_params.clear();
    clear_keeping_little(fields);
    content.clear();
    context.times.clear_activities();
    clear_keeping_little(own_head_);
}

}  // namespace sluice::detail
