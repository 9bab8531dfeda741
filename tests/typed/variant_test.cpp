#include <sluice/sluice.hpp>

#include "refusals.hpp"

namespace sluice::testing {
namespace {

using texts = std::vector<std::string>;
using prompt = std::variant<std::string, texts, std::vector<int>, std::vector<std::vector<int>>>;

BOOST_DEFINE_ENUM_CLASS(tool_mode, none, any)
struct named_tool {
    std::string name;
};
BOOST_DESCRIBE_STRUCT(named_tool, (), (name))

template <class Variant>
std::size_t choice_for(std::string_view text) {
    return from_json<Variant>(text).index();
}

TEST_CASE("a variant without tags goes by the exact JSON type") {
    CHECK(choice_for<prompt>(R"("12")") == 0);
    CHECK(choice_for<prompt>(R"(["12","34"])") == 1);
    CHECK(choice_for<prompt>("[]") == 1);
    CHECK(choice_for<prompt>("[ 12, 34 ]") == 2);
    CHECK(choice_for<prompt>("[[],[34]]") == 3);
    CHECK(choice_for<std::variant<std::vector<int>, texts>>(R"(["12","34"])") == 1);
    CHECK(choice_for<std::variant<std::vector<int>, std::vector<double>>>("[1,2.5]") == 1);
    CHECK(reread<std::vector<prompt>>(R"(["a",["b"],[1],[[2]]])") == R"(["a",["b"],[1],[[2]]])");

    using scalar = std::variant<double, int, bool, std::string, tool_mode, named_tool>;
    CHECK(choice_for<scalar>("3") == 1);
    CHECK(choice_for<scalar>("3.0") == 0);
    CHECK(choice_for<scalar>("99999999999") == 0);
    CHECK(choice_for<scalar>("false") == 2);
    CHECK(choice_for<scalar>(R"("3")") == 3);
    CHECK(choice_for<scalar>(R"("any")") == 4);
    CHECK(choice_for<scalar>(R"({"name":"n"})") == 5);
}

TEST_CASE("the error of a variant without tags names the choices, or the item that is wrong") {
    const auto says = [](const std::string& message, std::string_view part) {
        return message.find(part) != std::string::npos;
    };
    const std::string_view choices =
        "a string or an array of strings or an array of integers or an array of arrays";
    for (const char* text : {"7", "null", "{}", "[true]"}) {
        CHECK_MESSAGE(says(complaint<prompt>(text), choices), complaint<prompt>(text));
    }
    CHECK(complaint<prompt>("[1,2,true]") == complaint<std::vector<int>>("[1,2,true]"));
    CHECK(complaint<std::variant<std::string, named_tool>>("{}") == complaint<named_tool>("{}"));
    CHECK(!says(complaint<prompt>(R"(["a",)"), "accepted"));
    using ambiguous = std::variant<named_tool, std::map<std::string, int>>;
    CHECK_THROWS_WITH_AS(std::ignore = from_json<ambiguous>("{}"), doctest::Contains{"several objects"},
                         config_error);
}

}  // namespace
}  // namespace sluice::testing
