#include "upstream/answer_decoder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sluice/server/problem.hpp>
#include <sluice/server/upstream/upstream_error.hpp>
#include <sluice/text/detail/syntax.hpp>

namespace sluice::detail {

answer_decoder::answer_decoder(std::string_view codings) {
    constexpr std::size_t max_stages = 3;
    for (std::string_view rest = codings; !rest.empty();) {
        if (!stages_.emplace_back(body_decoder::make(cut(rest, ','))) || stages_.size() > max_stages) {
            throw upstream_error{
                upstream_failure::invalid,
                fmt::format("the answer's Content-Encoding cannot be undone: {:.60}", codings)};
        }
    }
}

void answer_decoder::add(std::string_view encoded) {
    stages_.back()->add(encoded);
    backlog_ += encoded.size();
}

bool answer_decoder::has_work() const noexcept {
    return std::ranges::any_of(stages_, &body_decoder::has_work);
}

std::string answer_decoder::next() {
    const auto stage = std::ranges::find_if(stages_, &body_decoder::has_work);
    std::string piece;
    try {
        piece = (*stage)->next();
    } catch (const problem&) {
        throw upstream_error{upstream_failure::invalid, "the answer is not valid in its Content-Encoding"};
    }
    backlog_ = stages_.back()->has_work() ? backlog_ : 0;
    if (stage != stages_.begin()) {
        stage[-1]->add(std::exchange(piece, {}));
    }
    return piece;
}

void answer_decoder::expect_end() const {
    try {
        std::ranges::for_each(stages_, &body_decoder::expect_end);
    } catch (const problem&) {
        throw upstream_error{upstream_failure::broken, "the answer ends before its compressed data does"};
    }
}

std::size_t answer_decoder::bytes_held() const noexcept {
    std::size_t total = 0;
    for (const std::unique_ptr<body_decoder>& each : stages_) {
        total += each->bytes_held();
    }
    return total;
}

}  // namespace sluice::detail
