api_lib = static_library('api', 'guard.cpp', dependencies: backends_dep)
api_dep = declare_dependency(link_with: api_lib, dependencies: backends_dep)

exports = meson.current_source_dir() / 'exports.map'
export_args = ['-Wl,--version-script=' + exports, '-Wl,-Bsymbolic-functions']

subdir('likwid')
subdir('python')

# The stand-ins for libmsr and libpfm. Their headers have folders of their own, so that they hide the originals' only
# from those who ask for that. Programs include libmsr's both with and without the prefix msr/.
foreach name, api : {
  'msr': {
    'about': 'The measuring calls of libmsr',
    'sources': [
      'msr/clocks.cpp',
      'msr/core.cpp',
      'msr/cpuid.cpp',
      'msr/fixed.cpp',
      'msr/power_limits.cpp',
      'msr/programmable.cpp',
      'msr/rapl.cpp',
      'msr/read_only_registers.cpp',
      'msr/refused.cpp',
      'msr/session.cpp',
      'msr/shadow_registers.cpp',
      'msr/support.cpp',
      'msr/thermal.cpp',
    ],
    'headers': ['pmugate/libmsr', 'pmugate/libmsr/msr'],
  },
  'pfm': {'about': 'The PMU queries of libpfm 3', 'sources': ['pfm/pfm.cpp'], 'headers': ['pmugate/pfm']},
}
  shared_library(
    'pmugate-' + name,
    api['sources'],
    include_directories: name / 'include',
    dependencies: [api_dep, measure_dep, dependency('dl')],
    soversion: '0',
    link_args: export_args,
    link_depends: exports,
    install: true,
    install_dir: private_libdir,
  )
  install_subdir(name / 'include', install_dir: get_option('includedir') / api['headers'][-1], strip_directory: true)
  import('pkgconfig').generate(
    name: 'pmugate-' + name,
    description: api['about'] + ', through pmugate',
    subdirs: api['headers'],
    libraries: ['-L${libdir}/pmugate', '-Wl,-rpath,${libdir}/pmugate', '-lpmugate-' + name],
  )
endforeach
