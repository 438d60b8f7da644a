# Finds the ROCm whose headers this build compiles with, and which its tests run.
#   hsarr_rocm_headers   <hsa/...>, and the <hsarr/api/slots.def> that follows from them
#   hsarr_real_runtime   the real libhsa-runtime64, which only tests and benchmarks link
#   HSARR_ROCM_LIB_DIR   the folder that holds it; empty on a machine that has only the headers

set(ROCM_PATH "$ENV{ROCM_PATH}" CACHE PATH "The ROCm to build against (default: /opt/rocm, then the system's)")

find_path(HSARR_HSA_INCLUDE_DIR hsa/hsa_api_trace.h HINTS "${ROCM_PATH}/include" /opt/rocm/include)
if(NOT HSARR_HSA_INCLUDE_DIR)
  message(FATAL_ERROR "The HSA headers are missing. Install libhsa-runtime-dev, or set ROCM_PATH.")
endif()
file(STRINGS "${HSARR_HSA_INCLUDE_DIR}/hsa/hsa_api_trace.h" last_slot REGEX hsa_amd_queue_cu_get_mask_fn)
if(NOT last_slot)
  message(FATAL_ERROR "The HSA headers in ${HSARR_HSA_INCLUDE_DIR} are older than ROCm 5.0. Install a \
newer ROCm's, and name it in ROCM_PATH in a new build folder.")
endif()
find_library(HSARR_HSA_LIBRARY hsa-runtime64 HINTS "${HSARR_HSA_INCLUDE_DIR}/../lib")
cmake_path(GET HSARR_HSA_LIBRARY PARENT_PATH library_dir)
set(HSARR_ROCM_LIB_DIR "${library_dir}" CACHE INTERNAL "Cached, for hsarr_add_tests in a parent project")
message(STATUS "hsarr: HSA headers from ${HSARR_HSA_INCLUDE_DIR}")

# A ROCm prefix can also hold its own zstd or libelf headers, so only hsa/ goes on the search path.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/rocm")
file(CREATE_LINK "${HSARR_HSA_INCLUDE_DIR}/hsa" "${PROJECT_BINARY_DIR}/rocm/hsa" SYMBOLIC)
include("${CMAKE_CURRENT_LIST_DIR}/package/Slots.cmake")
hsarr_write_slots("${PROJECT_SOURCE_DIR}/core/api/include/hsarr/api/functions.def"
                  "${HSARR_HSA_INCLUDE_DIR}" "${PROJECT_BINARY_DIR}/rocm")
add_library(hsarr_rocm_headers INTERFACE)
target_include_directories(hsarr_rocm_headers SYSTEM INTERFACE "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/rocm>")

add_library(hsarr_real_runtime INTERFACE)
target_link_libraries(hsarr_real_runtime INTERFACE hsarr_rocm_headers "${HSARR_HSA_LIBRARY}")
# Its own dependencies are its packager's concern, and may be newer than the linker's defaults.
target_link_options(hsarr_real_runtime INTERFACE LINKER:--allow-shlib-undefined)
