include(dependencies.cmake)

# The headers in internal/, which the engine offers the other modules and not its users.
add_library(feedlog_internal INTERFACE)
target_include_directories(feedlog_internal INTERFACE .)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(feedlog_engine STATIC ${sources})
unite_by_folder(feedlog_engine)
add_library(feedlog::engine ALIAS feedlog_engine)
target_compile_features(feedlog_engine PUBLIC cxx_std_20)
target_include_directories(feedlog_engine
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(feedlog_engine
  PRIVATE $<BUILD_INTERFACE:feedlog_internal> Boost::json Boost::url fmt::fmt
    PkgConfig::feedlog_lmdb_re2_xxhash_zlib_zstd Threads::Threads)

# The engine goes into shared libraries: libfeedlog.so, and an embedder's own.
set_target_properties(feedlog_engine PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(feedlog_engine PRIVATE -fno-semantic-interposition)

if(FEEDLOG_CHECK_INVARIANTS)
  target_compile_definitions(feedlog_engine PUBLIC $<BUILD_INTERFACE:FEEDLOG_CHECK_INVARIANTS>)
endif()

# Only some builds of xxHash have these calls, and the header may be that of another.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::feedlog_lmdb_re2_xxhash_zlib_zstd)
check_cxx_symbol_exists(XXH3_64bits_dispatch xxh_x86dispatch.h FEEDLOG_XXH_DISPATCH)
if(FEEDLOG_XXH_DISPATCH)
  target_compile_definitions(feedlog_engine PRIVATE FEEDLOG_XXH_DISPATCH)
endif()

add_subdirectory(c)
