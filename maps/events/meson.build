event_table = custom_target(
  input: [
    'listed/amd.txt',
    'listed/intel_core.txt',
    'listed/intel_uncore.txt',
    'listed/likwid.txt',
    'amd.txt',
    'cwf.txt',
    'intel_core.txt',
    'intel_rules.txt',
    'intel_uncore.txt',
    'software.txt',
  ],
  output: ['common.txt', 'others.txt'],
  command: [find_program('compile.py'), '@OUTPUT@', '@INPUT@'],
)
event_table_source = custom_target(
  input: [event_table, 'libpfm.txt'],
  output: 'events.cpp',
  command: [embed, '@OUTPUT@', 'events', 'embedded_events', '@INPUT@'],
)
