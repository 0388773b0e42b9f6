bin_to_libraries = run_command(
  'realpath', '-ms', '--relative-to', get_option('prefix') / get_option('bindir'), get_option('prefix') / private_libdir,
  check: true,
).stdout().strip()

# These are preloaded into programs that were built without any sanitizer, and may have no C++ library or another one.
# Newer Mesons and some distributions turn on that library's assertions, which would need it.
preload_args = ['-fno-exceptions', '-fno-sanitize=all', '-U_GLIBCXX_ASSERTIONS']
preloaded = {
  'pmugate-hold': ['preload/exec_forms.cpp', 'preload/hold.cpp'],
  'pmugate-pin': ['../launch/cpu_table.cpp', 'preload/exec_forms.cpp', 'preload/pin.cpp', 'preload/placement.cpp'],
}
foreach name, sources : preloaded
  shared_library(
    name,
    sources,
    cpp_args: preload_args,
    link_args: '-fno-sanitize=all',
    include_directories: include_directories('../..'),
    override_options: ['b_sanitize=none'],
    install: true,
    install_dir: private_libdir,
  )
endforeach

subdir('preload/auto')

datadir = get_option('datadir')
install_data('pmugate/completion/pmugate.bash', rename: 'pmugate', install_dir: datadir / 'bash-completion/completions')
install_data('pmugate/completion/_pmugate', install_dir: datadir / 'zsh/vendor-completions')
install_data('pmugate/completion/pmugate.fish', install_dir: datadir / 'fish/vendor_completions.d')

command_sources = [
  'pmugate/allowlist.cpp',
  'pmugate/analyze.cpp',
  'pmugate/diff.cpp',
  'pmugate/doctor.cpp',
  'pmugate/events.cpp',
  'pmugate/events_import.cpp',
  'pmugate/groups.cpp',
  'pmugate/main.cpp',
  'pmugate/peaks.cpp',
  'pmugate/reg.cpp',
  'pmugate/report.cpp',
  'pmugate/selftest.cpp',
  'pmugate/stat.cpp',
  'pmugate/status.cpp',
  'pmugate/top.cpp',
  'pmugate/topology.cpp',
  'pmugate/views.cpp',
]
command_deps = [
  event_import_dep,
  launch_dep,
  monitor_dep,
  selftest_dep,
  viewer_dep,
]
pmugate = executable(
  'pmugate',
  command_sources,
  cpp_args: '-DPMUGATE_BIN_TO_LIBRARIES="@0@"'.format(bin_to_libraries),
  dependencies: command_deps,
  install: true,
)

if with_exporter
  executable(
    'pmugate-export',
    'exporter/exporter.cpp',
    'exporter/metrics_server.cpp',
    dependencies: [command_line_dep, monitor_dep, dependency('boost', include_type: 'system'), dependency('prometheus-cpp-core')],
    install: true,
  )
endif

executable(
  'likwid-perfctr',
  'likwid-perfctr/listings.cpp',
  'likwid-perfctr/main.cpp',
  cpp_args: likwid_args,
  include_directories: likwid_includes,
  dependencies: launch_dep,
  install: true,
  install_dir: private_libdir / 'bin',
)
