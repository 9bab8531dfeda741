#pragma once

// What the examples in the manual take for granted. Nothing here is ever defined.

#include <boost/asio/io_context.hpp>

#include <sluice/sluice.hpp>
#include <sluice/threadpool/host_pool.hpp>

namespace manual {

using namespace std::literals;
using namespace sluice::literals;

extern sluice::app app;
extern sluice::routes api;
extern sluice::executor& models;
extern sluice::executor& hashing;
extern sluice::threadpool::host_pool pool;
extern const std::string token;

struct user {
    int id;
};
BOOST_DESCRIBE_STRUCT(user, (), (id))

struct tenant {
    std::string name;
};

std::string tenant_of(const sluice::request& req);
bool is_paying(const sluice::request& req);
std::string search(const sluice::request& req);
std::string make_report(int id, int days);

struct out_of_stock : std::runtime_error {};

struct some_store {
    user save(int id, const auto&) { return {id}; }
    user find(const auto&) { return {}; }
    std::string add(const auto&) { return {}; }
    void note(std::string_view name, std::string_view value);
    void keep(std::string_view bytes);
    void reindex();
    void tidy(const std::stop_token& stop);
    double size();
    sluice::task<std::string> features(std::string_view text);
};
extern some_store store;

struct some_database {
    some_database scan();
    std::optional<std::string> next_line();
    bool is_connected();
    bool matches(const std::string& name, const std::string& password);
};
extern some_database database;
extern some_database accounts;

struct task_store {
    static void create_tables(const std::string& file);
    std::string file;
    std::optional<user> find(int id);
};

struct sentence {
    std::string text;
};
BOOST_DESCRIBE_STRUCT(sentence, (), (text))

struct sequence {
    std::variant<std::string, std::vector<int>> prompt;
};

struct some_model {
    std::vector<std::string> next_tokens(std::span<sequence*> live);
    std::vector<std::vector<float>> embed(std::span<sluice::json<sentence>> items);
};
some_model load_model();

struct some_game {
    void advance();
    int score;
};
extern some_game game;

void add_routes(sluice::app& app);
void make_thumbnail();
void build_report();
void check_key(sluice::request& req);
bool is_paying(const sluice::request& req);
bool is_known(std::string_view name);
bool is_signed(std::string_view body, std::string_view signature);
std::vector<std::string> roles_of(const std::string& token);
std::optional<std::string> owner_of(const std::string& token);
bool more_to_do();
void work_a_little();
std::string outcome(sluice::stop_reason why);
std::string classify(std::string features);
std::string translate(std::string text);
std::string new_token();
sluice::task<std::string> load_name(int id);
sluice::task<int> count_orders(int id);
sluice::task<> save_tenant(tenant value);
std::string error_page(sluice::status code, std::string_view detail);

#define CHECK(condition) static_cast<void>(condition)

}  // namespace manual
