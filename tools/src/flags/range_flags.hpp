#pragma once

#include "flags/command.hpp"

#include <feedlog/range.hpp>

#include <string>
#include <vector>

namespace feedlog::tools {

/// The flags that choose a part of a feed.
class RangeFlags {
public:
    /// The parameters fill in this object, which must not move.
    std::vector<Parameter> parameters();

    /// Only the parameters that make up the filter.
    std::vector<Parameter> filter_parameters();

    Range range() const;
    bool is_given() const;

private:
    Range range_;
    std::vector<std::string> types_;
    std::vector<std::string> subjects_;
    std::vector<std::string> sources_;
};

/// What a reader does about events that were removed before it read them.
class GapFlag {
public:
    /// `--on-gap`. Without it, a gap is a warning.
    Parameter parameter();

    /// For `RangeOptions::on_gap`: describes the gap and calls `report`.
    std::function<void(const Position&, Id)> handler() const;

    /// The same for `RangeOptions::on_rewind`.
    std::function<void(const Position&, Id)> rewind_handler() const;

    /// Warns of a loss, or throws if the flag says to stop.
    void report(const std::string& loss) const;

    bool stops() const { return choice_ == "stop"; }

private:
    std::string choice_ = "continue";
};

} // namespace feedlog::tools
