# The wheel and the npm tarball. They carry `carried`, which is a target of the C library, and the
# file `notices` if that is set.

set(python ${PROJECT_SOURCE_DIR}/engine/python)
file(GLOB sources CONFIGURE_DEPENDS ${python}/*.py ${python}/feedlog/*.py)
add_custom_command(OUTPUT wheel.stamp DEPENDS ${carried} ${sources} ${notices} VERBATIM
  COMMAND python3 ${python}/build_backend.py ${PROJECT_BINARY_DIR} $<TARGET_FILE:${carried}> ${notices}
  COMMAND ${CMAKE_COMMAND} -E touch wheel.stamp COMMENT "Packing the wheel")
add_custom_target(feedlog_wheel DEPENDS wheel.stamp)

if(TARGET feedlog_node)
  set(node ${PROJECT_SOURCE_DIR}/engine/node)
  set(tarball ${PROJECT_BINARY_DIR}/feedlog-${PROJECT_VERSION}.tgz)
  file(GLOB sources CONFIGURE_DEPENDS ${node}/pack ${node}/*.json ${node}/src/*.ts)
  add_custom_command(OUTPUT ${tarball} DEPENDS ${carried} feedlog_node ${sources} ${notices} VERBATIM
    COMMAND ${node}/pack ${PROJECT_BINARY_DIR} ${PROJECT_VERSION} $<TARGET_FILE:feedlog_node>
      $<TARGET_FILE:${carried}> ${notices})
  add_custom_target(feedlog_npm DEPENDS ${tarball})
endif()
