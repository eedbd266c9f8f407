# A user's project, in the LANGUAGE C or CXX alone. It gets arcmix by the lines in the file GET_ARCMIX, which
# come from docs/embedding.md, and builds each of PROGRAMS.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES ${LANGUAGE})
set(CMAKE_CXX_STANDARD 17)
link_libraries(m)

list(POP_FRONT PROGRAMS first)
add_executable(server ${first})
include(${GET_ARCMIX})

foreach(source ${PROGRAMS})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE arcmix::arcmix)
endforeach()
