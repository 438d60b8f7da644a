add_compile_definitions(HSARR_OWN_CODE)

hsarr_shared_library(hsarr_simulator OUTPUT_NAME hsarr-simulator EXPORTS simulator.map SOURCES
  code/code_objects.cpp
  code/executables.cpp
  code/execution.cpp
  code/hip_kernels.cpp
  code/loader.cpp
  code/readers.cpp
  code/symbols.cpp
  code/uri.cpp
  device/callbacks.cpp
  device/control.cpp
  device/counted_queue.cpp
  device/engine.cpp
  device/hardware_queue.cpp
  device/held_work.cpp
  device/intercept_queue.cpp
  device/lock_report.cpp
  device/monitor.cpp
  device/profiling.cpp
  device/queue.cpp
  device/queue_functions.cpp
  device/running_kernel.cpp
  device/sample_replay.cpp
  device/sampling.cpp
  device/sampling_functions.cpp
  device/scheduler.cpp
  device/scratch.cpp
  device/signal.cpp
  device/signal_functions.cpp
  device/snapshot.cpp
  device/standby.cpp
  device/system_events.cpp
  device/turns.cpp
  device/waiting.cpp
  faults/plugin.cpp
  images/formats.cpp
  images/images.cpp
  ipc/memory.cpp
  ipc/signals.cpp
  lifecycle/built_for.cpp
  lifecycle/lifecycle.cpp
  lifecycle/release_choice.cpp
  lifecycle/tools.cpp
  memory/access.cpp
  memory/copies.cpp
  memory/kernel_view.cpp
  memory/memory.cpp
  memory/pools.cpp
  memory/sharing.cpp
  memory/storage.cpp
  memory/svm.cpp
  memory/transfer.cpp
  memory/virtual.cpp
  queries/agents.cpp
  queries/clock.cpp
  queries/extensions.cpp
  queries/isas.cpp
  queries/topology.cpp
  runtime/address_space.cpp
  runtime/misuse.cpp
  runtime/objects.cpp
  runtime/runtime.cpp
  runtime/segment.cpp
  runtime/settings.cpp
  runtime/table.cpp)
target_include_directories(hsarr_simulator PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/api/include>"
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/base/include>")
target_link_libraries(hsarr_simulator PRIVATE hsarr_model hsarr_module hsarr_names hsarr_interpreter Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(hsarr_simulator PUBLIC "$<BUILD_INTERFACE:hsarr_rocm_headers>")
# Each forked run of a search would otherwise look the same symbols up again.
target_link_options(hsarr_simulator PRIVATE LINKER:-z,now)

hsarr_shared_library(hsarr_runtime OUTPUT_NAME hsa-runtime64 EXPORTS drop_in.map SUBDIR runtime
  SOURCES drop_in.cpp)
# The unversioned name is a library of its own, so CMake must not make it a link to this one.
set_target_properties(hsarr_runtime PROPERTIES SUFFIX .so.1 CXX_VISIBILITY_PRESET default)
target_link_libraries(hsarr_runtime PUBLIC hsarr_simulator)

add_subdirectory(system)
hsarr_share_allocator(hsarr_simulator hsarr_system)
