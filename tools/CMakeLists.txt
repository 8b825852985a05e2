find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(CLI11 2.1 REQUIRED)
pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)

# What both programs stand on.
file(GLOB sources CONFIGURE_DEPENDS src/console/*.cpp src/flags/*.cpp src/process/*.cpp)
add_library(feedlog_tools STATIC ${sources})
unite_by_folder(feedlog_tools)
target_include_directories(feedlog_tools PUBLIC src)
target_link_libraries(feedlog_tools
  PUBLIC feedlog::http feedlog_internal Boost::json fmt::fmt
  PRIVATE CLI11::CLI11 PkgConfig::toml)
set_source_files_properties(src/flags/command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS FEEDLOG_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS src/commands/*.cpp)
add_executable(feedlog src/main.cpp ${sources})
unite_by_folder(feedlog)
target_link_libraries(feedlog PRIVATE feedlog_tools)

add_subdirectory(bridge)
