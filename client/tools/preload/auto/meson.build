# It is optimised in every build, since it runs for each call of an instrumented function. Its stand-ins read more
# words of their callers' stacks than were passed, which a tail call might write back.
shared_library(
  'pmugate-auto',
  'functions.cpp',
  'gomp.cpp',
  'kokkos.cpp',
  'loaded_objects.cpp',
  'mpi.cpp',
  'ompt.cpp',
  'sites.cpp',
  'teams.cpp',
  'thread_calls.cpp',
  cpp_args: preload_args + ['-fno-optimize-sibling-calls', '-fasynchronous-unwind-tables', '-fno-lto'],
  link_args: ['-fno-sanitize=all', '-static-libgcc', '-Wl,-z,nodelete'],
  include_directories: include_directories('../../../..'),
  dependencies: [dependency('dl'), dependency('threads')],
  override_options: ['b_sanitize=none', 'optimization=2'],
  install: true,
  install_dir: private_libdir,
)
