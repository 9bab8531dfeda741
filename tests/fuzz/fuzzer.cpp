// libFuzzer's way in. `sluice-fuzz --list` names the targets, and `sluice-fuzz --TARGET FOLDER [FLAGS...]`
// runs one, with its samples added to the corpus in the folder. With a file in place of the folder, it runs
// only that input.

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "targets/target.hpp"

namespace {

void (*chosen_check)(std::string_view) = nullptr;

void add_samples(const sluice::fuzz::target& chosen, const std::filesystem::path& corpus) {
    for (std::size_t index = 0; std::filesystem::is_directory(corpus) && index < chosen.samples.size();
         ++index) {
        std::ofstream{corpus / ("sample-" + std::to_string(index))} << chosen.samples[index];
    }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter, concurrency-mt-unsafe)
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
    const std::vector<std::string> words(*argv, *argv + *argc);
    for (const sluice::fuzz::target& each : sluice::fuzz::all_targets()) {
        if (words.size() > 2 && words[1].substr(2) == each.name) {
            chosen_check = each.check;
            add_samples(each, words[2]);
            return 0;
        }
    }
    const bool lists = words.size() == 2 && words[1] == "--list";
    std::ostream& out = lists ? std::cout : std::cerr << "the targets are:\n";
    for (const sluice::fuzz::target& each : sluice::fuzz::all_targets()) {
        out << each.name << '\n';
    }
    std::exit(lists ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    chosen_check({reinterpret_cast<const char*>(bytes), size});
    return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter, concurrency-mt-unsafe)
