# What find_package(arcmix) reads. It picks arcmix::arcmix as a build from source does.

include("${CMAKE_CURRENT_LIST_DIR}/arcmix-targets.cmake")

if(NOT TARGET arcmix::arcmix)
  if(ARCMIX_SHARED OR (NOT DEFINED ARCMIX_SHARED AND BUILD_SHARED_LIBS))
    add_library(arcmix::arcmix ALIAS arcmix::shared)
  else()
    add_library(arcmix::arcmix ALIAS arcmix::static)
  endif()
endif()
