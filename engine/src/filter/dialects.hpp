#pragma once

#include "filter/expression.hpp"
#include "filter/syntax.hpp"

#include <string>
#include <string_view>

namespace feedlog::filtering {

/// Reads an array of expressions that must all hold. The result views the filter's text.
ExpressionPtr read_all(const Part& list, Budget& budget);

/// The name in lower case. Throws, with the path of `place`, if no attribute can have it.
std::string attribute_name(std::string_view name, const Part& place);

/// Throws, with the path of `place`, if the attribute `name` can never hold this text.
void check_attribute_text(std::string_view name, std::string_view text, const Part& place);

/// Reads the body of the dialect `data`.
ExpressionPtr read_data(const Part& body, Budget& budget);

/// Reads an object with one dialect.
ExpressionPtr read_expression(const Part& expression, Budget& budget);

} // namespace feedlog::filtering
