#pragma once

#include <string>
#include <string_view>

#include <sluice/executor/detail/remote.hpp>
#include <sluice/server/background.hpp>

namespace sluice::detail {

/// An attempt at a background job. Unlike a job from a frontend, its body and its result can have any size.
class stored_job : public leased_job {
public:
    /// For a result that is a stream. False if it has failed the job instead.
    [[nodiscard]] virtual bool add_piece(std::string_view piece) = 0;
    /// In place of `answer`. The body is what has been added, and then the response's own.
    virtual void finish(response made) = 0;
    /// Forgets the pieces.
    virtual void start_over() noexcept = 0;

    current_job identity;
    /// Empty if the body is in `contents`.
    std::string body_file;
};

}  // namespace sluice::detail
