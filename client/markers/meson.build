markers_deps = [measure_dep, dependency('dl')]
# A thread finds its state in 5 instructions with these descriptors, and in 15 without. mold would export the variable.
markers_args = cpp.get_linker_id() == 'ld.mold' ? [] : cpp.get_supported_arguments('-mtls-dialect=gnu2')
markers_lib = static_library(
  'markers',
  'collect.cpp',
  'context.cpp',
  'counter_reader.cpp',
  'cpu_hold.cpp',
  'group_switcher.cpp',
  'layout.cpp',
  'local_reads.cpp',
  'marker_lease.cpp',
  'marker_thread.cpp',
  'marker_totals.cpp',
  'markers.cpp',
  'node_store.cpp',
  'open_calls.cpp',
  'region_counts.cpp',
  'region_host.cpp',
  'region_name.cpp',
  'region_store.cpp',
  'shared_table.cpp',
  'short_path.cpp',
  'thread_registry.cpp',
  'threads_stopped.cpp',
  'tick_clock.cpp',
  cpp_args: markers_args,
  dependencies: markers_deps,
)
markers_dep = declare_dependency(link_with: markers_lib, dependencies: markers_deps)
