# The install rules. Every path in what they write is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/arcmix)

install(TARGETS arcmix_static arcmix_shared EXPORT arcmix)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE-APACHE LICENSE-MIT TYPE DOC)
install(DIRECTORY c_examples docs TYPE DOC)
if(ARCMIX_BUILD_COMMAND)
  install(PROGRAMS "${arcmix_command}" TYPE BIN)
endif()

install(EXPORT arcmix NAMESPACE arcmix:: FILE arcmix-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(arcmix-config-version.cmake COMPATIBILITY ${arcmix_compatibility})
install(FILES cmake/arcmix-config.cmake "${PROJECT_BINARY_DIR}/arcmix-config-version.cmake"
        DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN arcmix_system_libraries " " system_flags)
# With both libraries in one folder -larcmix finds the shared one, so the static one has its own module.
set(module_libs "-larcmix")
configure_file(cmake/arcmix.pc.in arcmix.pc @ONLY)
set(module_libs "-l:libarcmix.a ${arcmix_hide_option} ${system_flags}")
configure_file(cmake/arcmix.pc.in arcmix-static.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/arcmix.pc" "${PROJECT_BINARY_DIR}/arcmix-static.pc"
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
