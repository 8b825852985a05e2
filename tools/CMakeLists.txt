find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json)
find_package(CLI11 2.1 REQUIRED)
pkg_check_modules(toml REQUIRED tomlplusplus)

# What both programs stand on.
file(GLOB sources CONFIGURE_DEPENDS src/console/*.cpp src/flags/*.cpp src/process/*.cpp)
add_library(feedlog_tools STATIC ${sources})
unite_by_folder(feedlog_tools)
target_include_directories(feedlog_tools PUBLIC src)
target_link_libraries(feedlog_tools
  PUBLIC feedlog::http feedlog_internal Boost::json fmt::fmt
  PRIVATE CLI11::CLI11)
# toml++ is used as headers alone, since it has no static archive.
target_include_directories(feedlog_tools SYSTEM PRIVATE ${toml_INCLUDE_DIRS})
set_source_files_properties(src/flags/command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS FEEDLOG_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS src/commands/*.cpp)
add_executable(feedlog src/main.cpp ${sources})
unite_by_folder(feedlog)
target_link_libraries(feedlog PRIVATE feedlog_tools)

add_library(feedlog_static_system OBJECT EXCLUDE_FROM_ALL src/static_system.cpp)

add_subdirectory(bridge)
