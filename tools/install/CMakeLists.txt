include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/feedlog)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
  OUTPUT_VARIABLE from_libraries_to_headers)

# Each library is a component of the package, so that a user needs only its dependencies.
function(install_library component folder pkg_config_name)
  set_target_properties(feedlog_${component} PROPERTIES EXPORT_NAME ${component})
  install(TARGETS feedlog_${component} EXPORT ${component} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${component} NAMESPACE feedlog:: DESTINATION ${package_folder}
    FILE ${component}_targets.cmake)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${folder}/include/ TYPE INCLUDE)
  install(FILES ${PROJECT_SOURCE_DIR}/${folder}/dependencies.cmake DESTINATION ${package_folder}
    RENAME ${component}_dependencies.cmake OPTIONAL)

  cmake_parse_arguments(PARSE_ARGV 3 pc "" "REQUIRES;LIBS" "")
  configure_file(library.pc.in ${pkg_config_name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${pkg_config_name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install_library(c engine/c feedlog LIBS -lfeedlog)
install_library(engine engine feedlog-engine
  REQUIRES "lmdb re2 libxxhash zlib libzstd fmt"
  LIBS "-lfeedlog_engine -lboost_json -lboost_url -pthread")
if(TARGET feedlog_http)
  install_library(http http feedlog-http
    REQUIRES "feedlog-engine openssl" LIBS "-lfeedlog_http -lwslay")
endif()

write_basic_package_version_file(feedlog-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES feedlog-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/feedlog-config-version.cmake
  DESTINATION ${package_folder})

foreach(program feedlog feedlog-bridge)
  if(TARGET ${program})
    add_custom_command(OUTPUT ${program}.1 DEPENDS ${program} man_page.cmake VERBATIM
      COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${program}> -DVERSION=${PROJECT_VERSION}
        -P ${CMAKE_CURRENT_SOURCE_DIR}/man_page.cmake)
    add_custom_target(${program}_man_page ALL DEPENDS ${program}.1)
    install(TARGETS ${program})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${program}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  endif()
endforeach()
if(TARGET feedlog)
  install(FILES feedlog.service DESTINATION lib/systemd/system)
endif()

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
# The manual links to these references by their places in the source.
foreach(part engine engine/c http)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${part}/include DESTINATION ${CMAKE_INSTALL_DOCDIR}/${part})
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/http/page/openapi.json
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/http/page)

set(carried feedlog_c)
if(TARGET feedlog AND EXISTS "${FEEDLOG_LIBRARY_SOURCES}")
  include(static.cmake)
  set(carried feedlog_c_static)
endif()
include(language_packages.cmake)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The feedlog project")
set(CPACK_PACKAGE_FILE_NAME feedlog-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "It holds the programs, the C library and the C++ libraries.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
