# Builds arcmix with cargo, and gives the targets arcmix::arcmix, arcmix::static and arcmix::shared.
# docs/embedding.md describes the options.
cmake_minimum_required(VERSION 3.20)

file(STRINGS Cargo.toml arcmix_version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" arcmix_version "${arcmix_version}")
project(arcmix VERSION ${arcmix_version} LANGUAGES C
        DESCRIPTION "Combines the outputs of trained classifiers into one better prediction")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "arcmix's CMake build is for Linux. On ${CMAKE_SYSTEM_NAME}, run `cargo build --release` "
                      "and link a library from target/release.")
endif()

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" arcmix_is_top_level)
option(ARCMIX_SHARED "Make arcmix::arcmix the shared library" ${BUILD_SHARED_LIBS})
option(ARCMIX_BUILD_COMMAND "Build the arcmix command" ${arcmix_is_top_level})
option(ARCMIX_INSTALL "Add install rules for the headers, libraries and package files" ${arcmix_is_top_level})

include(GNUInstallDirs)
include(cmake/cargo.cmake)

# Before 1.0 a minor release may break the ABI, as it may break a Rust API.
if(PROJECT_VERSION_MAJOR EQUAL 0)
  set(arcmix_abi_version 0.${PROJECT_VERSION_MINOR})
  set(arcmix_compatibility SameMinorVersion)
else()
  set(arcmix_abi_version ${PROJECT_VERSION_MAJOR})
  set(arcmix_compatibility SameMajorVersion)
endif()

# What Rust's standard library needs, beyond the C compiler's defaults.
set(arcmix_system_libraries -lpthread -ldl -lm)

foreach(linkage static shared)
  string(TOUPPER ${linkage} type)
  add_library(arcmix_${linkage} ${type} ${arcmix_object})
  add_library(arcmix::${linkage} ALIAS arcmix_${linkage})
  add_dependencies(arcmix_${linkage} arcmix_cargo_library)
  set_target_properties(arcmix_${linkage} PROPERTIES OUTPUT_NAME arcmix EXPORT_NAME ${linkage} LINKER_LANGUAGE C)
  target_include_directories(arcmix_${linkage} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(arcmix_${linkage} PRIVATE ${arcmix_system_libraries})
endforeach()
set_target_properties(arcmix_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${arcmix_abi_version})
# As in build.rs: thread-local destructors run at thread exit, which may come after dlclose.
target_link_options(arcmix_shared PRIVATE LINKER:-z,nodelete)
# A host's shared library then exports nothing of ours, so two plug-ins can each hold their own release.
set(arcmix_hide_option -Wl,--exclude-libs,libarcmix.a)
target_link_options(arcmix_static INTERFACE ${arcmix_hide_option})

if(ARCMIX_SHARED)
  add_library(arcmix::arcmix ALIAS arcmix_shared)
else()
  add_library(arcmix::arcmix ALIAS arcmix_static)
endif()

if(ARCMIX_INSTALL)
  include(cmake/install.cmake)
endif()
if(ARCMIX_INSTALL AND arcmix_is_top_level)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME arcmix-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
