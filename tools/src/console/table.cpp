#include "console/table.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace feedlog::tools {
namespace {

/// The limit on padding, so that one long cell does not push other columns off the screen.
constexpr std::size_t widest_column = 48;
constexpr std::size_t page_rows = 1000;
constexpr std::size_t narrowest_cut = 20;
constexpr std::string_view ellipsis = "...";
constexpr std::string_view gutter = "  ";

/// The text's width on a terminal. fmt pads by display width, so its padding reveals that width.
std::size_t width_of(std::string_view text) {
    return text.size() - (fmt::formatted_size("{:<{}}", text, text.size()) - text.size());
}

std::string cut_to(const std::string& text, std::size_t width) {
    if (width_of(text) <= width) {
        return text;
    }
    std::size_t characters = width - ellipsis.size();
    while (width_of(fmt::format("{:.{}}", text, characters)) > width - ellipsis.size()) {
        --characters;
    }
    return fmt::format("{:.{}}{}", text, characters, ellipsis);
}

} // namespace

void Table::add(std::vector<std::string> cells) {
    if (!std::exchange(started_, true) && !columns_.front().heading.empty()) {
        std::vector<std::string> headings(columns_.size());
        std::ranges::transform(columns_, headings.begin(), &Column::heading);
        push(std::move(headings));
    }
    push(std::move(cells));
}

void Table::push(std::vector<std::string> cells) {
    for (std::size_t index = 0; index < cells.size(); ++index) {
        cells[index] = printable(cells[index]);
        std::size_t& width = columns_.at(index).width;
        width = std::max(width, std::min(width_of(cells[index]), widest_column));
    }
    rows_.push_back(std::move(cells));
}

std::string Table::take(std::size_t max_width) {
    std::string text;
    for (const auto& cells : std::exchange(rows_, {})) {
        std::string line;
        for (std::size_t index = 0; index < cells.size(); ++index) {
            const Column& column = columns_[index];
            line += index == 0 ? "" : gutter;
            if (column.align == Align::right) {
                line += fmt::format("{:>{}}", cells[index], column.width);
            } else if (index + 1 < cells.size()) {
                line += fmt::format("{:<{}}", cells[index], column.width);
            } else if (max_width > 0) {
                const std::size_t room = max_width - std::min(max_width, width_of(line));
                line += cut_to(cells[index], std::max(room, narrowest_cut));
            } else {
                line += cells[index];
            }
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

std::string Table::take_if_full() {
    return rows_.size() < page_rows ? "" : take();
}

void JsonList::add(std::string_view json) {
    if (array_) {
        text_ += std::exchange(started_, true) ? ",\n" : "[\n";
    }
    text_ += json;
    text_ += array_ ? "" : "\n";
}

std::string JsonList::take() {
    return std::exchange(text_, {});
}

std::string JsonList::ending() const {
    if (!array_) {
        return {};
    }
    return started_ ? "\n]\n" : "[]\n";
}

} // namespace feedlog::tools
