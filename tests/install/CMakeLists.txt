function(add_install_test script sentence)
  add_test(NAME "install: ${sentence}"
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_BINARY_DIR})
  set_tests_properties("install: ${sentence}" PROPERTIES TIMEOUT 1200 COST 100
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}")
endfunction()

add_install_test(fetched "an outside project fetches feedlog, with and without HTTP")
add_install_test(dev "./dev picks the packages of each system, or names what to install")
add_install_test(installed "an outside project finds feedlog by CMake and by pkg-config")
add_install_test(packaged "the packages hold programs, man pages and a unit that work")
add_install_test(python "the wheel passes its tests")
add_install_test(python_source "pip builds the Python package from a git URL")
add_install_test(node "the npm tarball passes its tests")
if(TARGET feedlog_static)
  add_install_test(static "the static builds need no library, and the program no other file")
endif()
add_custom_target(language_packages ALL)
add_dependencies(language_packages feedlog_wheel feedlog_npm)

# These give the linter its compile commands.
add_library(outside_sources OBJECT EXCLUDE_FROM_ALL outside/embedder.cpp outside/server.cpp)
set_target_properties(outside_sources PROPERTIES UNITY_BUILD OFF)
target_link_libraries(outside_sources PRIVATE feedlog::http)
