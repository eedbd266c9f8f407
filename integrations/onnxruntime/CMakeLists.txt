# The ONNX Runtime example, operator and benchmark. It is a project of its own, which finds an installed arcmix.
cmake_minimum_required(VERSION 3.20)
project(arcmix_onnxruntime LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(arcmix REQUIRED)
find_package(onnxruntime 1.24 REQUIRED)

# Microsoft's packages put the headers in the first folder, and conda-forge's in the second.
get_target_property(onnxruntime_headers onnxruntime::onnxruntime INTERFACE_INCLUDE_DIRECTORIES)
include_directories(SYSTEM ${onnxruntime_headers} ${onnxruntime_headers}/core/session)

# The engine hands the operator its API, so the operator does not link to it.
add_library(arcmix_operator MODULE operator.cpp)
target_link_libraries(arcmix_operator PRIVATE arcmix::static)
# The engine unloads plug-ins, while threads that ran in them live on.
target_link_options(arcmix_operator PRIVATE LINKER:-z,nodelete)

foreach(program run_members run_graph time_one_row)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE arcmix::arcmix onnxruntime::onnxruntime)
  # conda-forge's engine needs the newer libstdc++ that lies beside it.
  target_link_directories(${program} PRIVATE $<TARGET_FILE_DIR:onnxruntime::onnxruntime>)
endforeach()
