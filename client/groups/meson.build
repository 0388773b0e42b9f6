groups_lib = static_library(
  'groups',
  'builtin.cpp',
  'channel_probe.cpp',
  'channels.cpp',
  'event_lines.cpp',
  'formula.cpp',
  'group.cpp',
  'group_file.cpp',
  'tokens.cpp',
  group_text,
  dependencies: events_dep,
)
groups_dep = declare_dependency(link_with: groups_lib, dependencies: events_dep)
