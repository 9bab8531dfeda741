#include <map>

#include <boost/json/parse.hpp>

#include "targets/lone_request.hpp"

namespace sluice::fuzz {
namespace {

enum class colour { red, green };
BOOST_DESCRIBE_ENUM(colour, red, green)

struct fruit {
    int seeds = 1;
};
BOOST_DESCRIBE_STRUCT(fruit, (), (seeds))
void describe_schema(schema<fruit>& s) {
    s.tag("kind", "fruit").refuse_unknown().member(&fruit::seeds).range(0, 9);
}

struct twig {
    std::vector<std::variant<fruit, twig>> parts;
};
BOOST_DESCRIBE_STRUCT(twig, (), (parts))
void describe_schema(schema<twig>& s) {
    s.tag("kind", "twig");
}

struct tree {
    std::string name = "none";
    std::int8_t small = 1;
    std::uint64_t large = 1;
    float ratio = 1;
    std::optional<double> exact;
    colour paint = colour::green;
    std::vector<bool> flags;
    std::map<std::string, std::optional<std::int64_t>> counts;
    boost::json::value extra;
    std::vector<tree> children;
    twig top;
    std::variant<int, double, std::string, std::vector<int>, std::vector<std::string>> either;
    std::vector<double> reals;
};
BOOST_DESCRIBE_STRUCT(tree, (),
                      (name, small, large, ratio, exact, paint, flags, counts, extra, children, top, either,
                       reals))

template <class T>
void check_as(const request& req) {
    std::string written;
    try {
        written = to_json(*json<T>::from_request(req));
    } catch (const problem& refusal) {
        expect_clients_fault(refusal);
        return;
    }
    boost::system::error_code error;
    boost::json::parse(written, error);
    expect(!error, "another parser accepts what is written");
    expect(to_json(from_json<T>(written)) == written, "what is written reads back the same: " + written);
}

void check_json(std::string_view input) {
    const lone_request req{{}, input};
    check_as<tree>(req);
    check_as<boost::json::value>(req);

    // The other parser refuses half of a surrogate pair, and has its own limits on numbers and depth.
    if (boost::system::error_code error;
        boost::json::parse(input, error), error == boost::json::error::syntax &&
                                              input.find("\\u") == std::string_view::npos &&
                                              !input.starts_with('\xEF')) {
        try {
            std::ignore = from_json<boost::json::value>(input);
            expect(false, "what another parser refuses is not accepted");
        } catch (const problem&) {  // NOLINT(bugprone-empty-catch): that is the property
        }
    }

    const std::string quoted = to_json(input);
    expect(to_json(from_json<std::string>(quoted)) == quoted, "any bytes can be written as a string");
}

}  // namespace

target json_target() {
    return {
        "json",
        check_json,
        {R"({"name":"\u00e9\ud83d\ude00\n","small":-128,"large":18446744073709551615,"ratio":1e-3,"exact":null,"paint":"red",)"
         R"("flags":[true,false],"counts":{"a":2.0,"b":null},"extra":[{"a":-0.0},1e308],"other":{"x":[]},"children":[{"children":[{}]}]})",
         R"({"top":{"parts":[{"parts":[{"seeds":"2","kind":"fruit"}],"kind":"twig"}]},"small":null})",
         R"({"either":[1,2],"reals":[0.1,-2e3,7],"children":[{"either":"a"},{"either":["b"]},{"either":1.5}]})",
         "\xEF\xBB\xBF [1, 2.5e+10, \"\xC3\xA9\"]"}};
}

}  // namespace sluice::fuzz
