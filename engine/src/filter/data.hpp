#pragma once

#include "filter/expression.hpp"
#include "filter/syntax.hpp"

namespace feedlog::filtering {

/// Reads the body of the dialect `data`. The expression views the filter's text.
ExpressionPtr read_data(const Part& body, Budget& budget);

} // namespace feedlog::filtering
