#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include <sluice/sluice.hpp>

#include "http/unguessable_id.hpp"
#include "targets/target.hpp"

namespace sluice::fuzz {
namespace {

/// A folder that is served in each way that handlers are written, with a secret beside it.
struct served_folder {
    served_folder() {
        std::filesystem::create_directories(root / "docs");
        std::ofstream{root / "docs/index.html"} << "public";
        std::ofstream{root / "../secret.html"} << "a longer secret";
        service.get("/static/{path...}", static_files(root, {.single_page = true, .precompressed = true}));
        service.get("/joined/{path...}",
                    [this](const request& req) { return file(root.string() + '/' + req.param("path")); });
        service.get("/normal/{path...}", [this](const request& req) {
            return file((root / req.param("path")).lexically_normal());
        });
        client.emplace(service);
    }
    ~served_folder() { std::filesystem::remove_all(root.parent_path()); }
    served_folder(const served_folder&) = delete;
    served_folder& operator=(const served_folder&) = delete;

    std::filesystem::path root =
        std::filesystem::temp_directory_path() / ("sluice-" + detail::unguessable_id()) / "public";
    app service;
    std::optional<test_client> client;
};

void check_paths(std::string_view input) {
    static served_folder bench;
    for (const char* const way : {"static", "joined", "normal"}) {
        try {
            const response answer = bench.client->get(fmt::format("/{}/{}", way, input));
            expect(answer.code() != status::ok || answer.body() == "public",
                   "nothing outside the folder is served");
        } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): no protocol lets it through
        }
    }
}

}  // namespace

target paths_target() {
    return {"paths",
            check_paths,
            {"docs/index.html", "docs/", "docs/..%2F..%2fsecret.html", "%2e%2e/secret.html?a=b",
             "docs//./index.html%00"}};
}

}  // namespace sluice::fuzz
