#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::tools {

enum class Align { left, right };

/// Text in columns, with control characters escaped. It is taken a page at a time, so that it never
/// holds many rows. A later page may widen a column.
class Table {
public:
    struct Column {
        std::string heading; ///< If the first column has none, there is no row of headings.
        Align align = Align::left;
        std::size_t width = 0;
    };

    Table(std::initializer_list<Column> columns) : columns_{columns} {}

    void add(std::vector<std::string> cells);

    /// The rows that were added since the last call. With `max_width`, the last column is cut
    /// short to fit.
    std::string take(std::size_t max_width = 0);

    /// The same, or nothing until there is a page of them.
    std::string take_if_full();

    /// Whether no row was ever added.
    bool empty() const { return !started_; }

private:
    void push(std::vector<std::string> cells);

    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> rows_;
    bool started_ = false;
};

/// JSON values, one a line, alone or as the elements of an array. It is taken a page at a time too.
class JsonList {
public:
    explicit JsonList(bool array) : array_{array} {}

    void add(std::string_view json);
    std::string take();

    bool empty() const { return !started_; }

    /// What follows the last page.
    std::string ending() const;

private:
    bool array_;
    bool started_ = false;
    std::string text_;
};

} // namespace feedlog::tools
