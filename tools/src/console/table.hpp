#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog::tools {

enum class Align { left, right };

/// Formats rows in aligned columns, with control characters escaped. The caller takes the text a
/// page at a time, so that memory stays bounded. A later page may widen a column.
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

    /// The same, but empty until a full page of rows has been added.
    std::string take_if_full();

    /// Whether no row was ever added.
    bool empty() const { return !started_; }

private:
    void push(std::vector<std::string> cells);

    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> rows_;
    bool started_ = false;
};

/// Formats JSON values one per line, as NDJSON or as an array. The caller takes the text a page at
/// a time.
class JsonList {
public:
    explicit JsonList(bool array) : array_{array} {}

    void add(std::string_view json);
    std::string take();

    bool empty() const { return !started_; }

    /// The text that closes the array, to print after the last page.
    std::string ending() const;

private:
    bool array_;
    bool started_ = false;
    std::string text_;
};

} // namespace feedlog::tools
