#pragma once

#include <sluice/server/detail/holder.hpp>
#include <sluice/server/detail/read_ahead.hpp>
#include <sluice/server/detail/text_input.hpp>
#include <sluice/server/http/form_data.hpp>

namespace sluice {

/// An argument: the fields of a urlencoded or multipart form, as a described struct that `*` and `->` give.
/// The fields are parsed like those of a `query`, on the thread that runs the handler.
template <class T>
class form : public detail::holder<T> {
public:
    static form from_request(const request& req) { return form{form_data::from_request(req)}; }
    static void describe([[maybe_unused]] route_description& route) {
        if constexpr (detail::flat_record<T>) {
            const std::string schema = detail::schema_of(detail::shape_of<T>(), route);
            route.bodies.push_back({"application/x-www-form-urlencoded", schema});
            route.bodies.push_back({"multipart/form-data", schema});
            route.answers[status::bad_request];
            route.answers[status::unsupported_media_type];
            route.needs.read_ahead = detail::read_argument<form_data>;
        }
    }

    /// Their bytes are valid as long as `request::body()` is.
    [[nodiscard]] const std::vector<upload>& files() const noexcept { return files_; }

private:
    explicit form(form_data sent)
        : detail::holder<T>{detail::read_record<T>(sent.fields, detail::read_form_fields)},
          files_{std::move(sent.files)} {}

    std::vector<upload> files_;
};

}  // namespace sluice
