catch2 = dependency('catch2')
if catch2.version().version_compare('>=3')
  catch_dep = declare_dependency(
    include_directories: 'catch3',
    dependencies: dependency('catch2-with-main', include_type: 'system'),
  )
else
  catch_dep = declare_dependency(
    link_with: static_library('catch-main', 'main.cpp', override_options: ['optimization=0']),
    dependencies: catch2,
  )
endif

source_dir_dep = declare_dependency(compile_args: '-DPMUGATE_SOURCE_DIR="@0@"'.format(meson.project_source_root()))

# One program per area: its sources, then what it links.
unit_tests = {
  'common': [files('common/base.cpp', 'common/placement.cpp', 'common/text.cpp'), [client_base_dep, gate_dep]],
  'hardware': [
    files(
      'hardware/board.cpp',
      'hardware/client_cpus.cpp',
      'hardware/descriptions.cpp',
      'hardware/discovery.cpp',
      'hardware/discovery_table.cpp',
      'hardware/linux.cpp',
      'hardware/manual.cpp',
      'hardware/server_cpus.cpp',
    ),
    [backends_dep, events_dep, simulator_dep, source_dir_dep],
  ],
  'likwid': [files('likwid/marker_file.cpp'), formats_dep],
  'launcher': [files('launcher/auto_sites.cpp', 'launcher/cpu_expression.cpp'), launch_dep],
  'service': [
    files('service/policy.cpp', 'service/simulator.cpp', 'service/survival.cpp'),
    [backends_dep, daemon_dep, simulator_dep],
  ],
  'daemon': [
    files(
      'daemon/cpuset.cpp',
      'daemon/devices.cpp',
      'daemon/exchange.cpp',
      'daemon/protocol.cpp',
      'daemon/review.cpp',
      'daemon/seccomp.cpp',
    ),
    [backends_dep, daemon_dep, simulator_dep],
  ],
  'gate': [
    files('gate/kernel.cpp', 'gate/properties.cpp', 'gate/sharing.cpp', 'gate/timer.cpp', 'gate/totals.cpp'),
    [backends_dep, simulator_dep],
  ],
  'report': [files('report/formats.cpp', 'report/numbers.cpp', 'report/regions.cpp', 'report/roofs.cpp', 'report/slurm_jobs.cpp'), [monitor_dep, viewer_dep]],
  'events': [files('events/encoding.cpp', 'events/properties.cpp'), events_dep],
  'groups': [
    files('groups/analysis.cpp', 'groups/builtin.cpp', 'groups/expectations.cpp', 'groups/files.cpp', 'groups/formula.cpp', 'groups/memory.cpp', 'groups/selftest.cpp'),
    [analysis_dep, selftest_dep, simulator_dep],
  ],
  'modes': [
    files(
      'modes/direct.cpp',
      'modes/fork.cpp',
      'modes/perf_encoding.cpp',
      'modes/perf_engine.cpp',
      'modes/perf_reading.cpp',
      'modes/staged_perf.cpp',
    ),
    [measure_dep, daemon_dep, simulator_dep],
  ],
}

foreach area, parts : unit_tests
  program = executable(
    'test-' + area,
    parts[0],
    dependencies: [catch_dep, parts[1]],
    override_options: ['optimization=0'],
  )
  test(area, program, timeout: 300)
endforeach

subdir('markers')
