// Finds the garments that look most like a picture. docs/models.md walks through it.

#include <algorithm>

#include <sluice/sluice.hpp>

#include "matcher.hpp"

namespace search {
namespace {

struct picture {
    std::vector<std::byte> pixels;
};
BOOST_DESCRIBE_STRUCT(picture, (), (pixels))

void describe_schema(sluice::schema<picture>& s) {
    s.require(&picture::pixels);
    s.member(&picture::pixels)
        .description("28 rows of 28 bytes, where 0 is the background.")
        .example(std::vector<std::byte>(picture_bytes))
        .check([](const auto& pixels) { return pixels.size() == picture_bytes; }, "must be 784 bytes");
}

struct garment {
    std::size_t id;
    std::string_view label;
    std::vector<std::byte> pixels;
};
BOOST_DESCRIBE_STRUCT(garment, (), (id, label, pixels))

struct matches {
    std::vector<std::size_t> ids;
    std::size_t batch;
};
BOOST_DESCRIBE_STRUCT(matches, (), (ids, batch))

struct crowd {
    int searches = 1;
};
BOOST_DESCRIBE_STRUCT(crowd, (), (searches))

void describe_schema(sluice::schema<crowd>& s) {
    s.member(&crowd::searches).range(1, 512);
}

struct served_batch {
    std::size_t batch;
};
BOOST_DESCRIBE_STRUCT(served_batch, (), (batch))

struct catalogue_size {
    std::size_t size;
};
BOOST_DESCRIBE_STRUCT(catalogue_size, (), (size))

using garment_id = sluice::path<"id", std::size_t>;

std::optional<garment> find_garment(const catalogue& known, std::size_t id) {
    if (id >= known.size()) {
        return std::nullopt;
    }
    return garment{id, known.label(id), {known.picture(id).begin(), known.picture(id).end()}};
}

std::vector<matches> match_all(matcher& own, const catalogue& known,
                               std::span<const sluice::json<picture>> items) {
    std::vector<std::span<const std::byte>> pictures;
    for (const auto& each : items) {
        pictures.emplace_back(each->pixels);
    }
    std::vector<matches> results;
    for (const std::vector<neighbour>& nearest : own.find(known, pictures)) {
        matches& found = results.emplace_back(matches{{}, items.size()});
        std::ranges::transform(nearest, std::back_inserter(found.ids), &neighbour::id);
    }
    return results;
}

std::vector<std::optional<matches>> match_garments(matcher& own, const catalogue& known,
                                                   std::span<const garment_id> ids) {
    std::vector<sluice::json<picture>> pictures;
    for (const garment_id& id : ids) {
        if (const std::optional<garment> found = find_garment(known, *id)) {
            pictures.emplace_back(picture{found->pixels});
        }
    }
    std::vector<matches> found = pictures.empty() ? std::vector<matches>{} : match_all(own, known, pictures);
    std::vector<std::optional<matches>> results;
    for (auto next = found.begin(); const garment_id& id : ids) {
        results.push_back(*id < known.size() ? std::optional{std::move(*next++)} : std::nullopt);
    }
    return results;
}

}  // namespace
}  // namespace search

int main(int argc, char** argv) {
    using namespace search;
    sluice::app app{sluice::settings::from_command_line(
        argc, argv, {{"executors.models.max_queue", 1024}, {"jobs.store", "./sluice-jobs.db"}})};
    const sluice::options own = app.settings().section("search");
    const std::string data = own.path("data", "/usr/share/datasets/fashion-mnist");
    const std::filesystem::path index = own.path("index", "./search.index");
    shelf stock{index};
    app.before_start([&] {
        // Each worker process runs this too, and finds the index that its server has built.
        if (!app.settings().is_worker() || !std::filesystem::exists(index)) {
            build_index(data, index, [](double) {});
        }
    });

    const auto worker = app.executor("models").per_worker([] { return matcher{}; });
    const std::size_t max_batch = own.get("max_batch", std::size_t{128}, 1, 4096);
    const sluice::batched match{
        {.max_size = max_batch, .linger = own.get("linger_ms", std::chrono::milliseconds{0})},
        [&stock, worker](std::span<const sluice::json<picture>> items) {
            return match_all(*worker, *stock.get(), items);
        }};
    app.post("/search", {.executor = "models", .idempotent = true, .max_body = 4096}, match);

    // Many people pick the same garment. With the index's version in the key, no process has to remove
    // anything.
    const sluice::batched match_known{{.max_size = max_batch},
                                      [&stock, worker](std::span<const garment_id> ids) {
                                          return match_garments(*worker, *stock.get(), ids);
                                      }};
    app.get("/garments/{id}/similar", {.executor = "models"},
            sluice::cached(
                {.fresh = std::chrono::hours{1}, .same_for_all = true},
                [&stock](const sluice::request&) { return stock.version(); }, match_known));

    // A browser has only six connections, so this stands in for a crowd whose searches all wait at once. It
    // serves one batch of them, as more could miss the deadline, and would keep other searches waiting.
    app.post("/crowd", {.executor = "models"}, [&](sluice::json<crowd> waiting) {
        const sluice::json<picture> blank{picture{std::vector<std::byte>(picture_bytes)}};
        const std::vector batch(std::min(static_cast<std::size_t>(waiting->searches), max_batch), blank);
        return served_batch{match_all(*worker, *stock.get(), batch).size()};
    });

    // Searches go on in the old index until the new one is whole.
    app.post("/reindex", {.executor = "default", .idempotent = true},
             sluice::background([&](sluice::progress done, const std::stop_token& stop) {
                 build_index(data, index, [&](double part) {
                     done.report(part);
                     if (stop.stop_requested()) {
                         throw sluice::cancelled{};
                     }
                 });
                 return catalogue_size{stock.get()->size()};
             }));

    app.get("/catalogue", [&] { return catalogue_size{stock.get()->size()}; });
    app.get("/garments/{id}", [&](garment_id id) { return find_garment(*stock.get(), *id); });
    app.get("/{path...}", {.hidden = true}, sluice::static_files(own.path("pages", "public")));
    app.serve_openapi({.title = "Garment search", .page = "/docs"});
    app.serve_health();
    app.serve_metrics();
    return app.run();
}
