project('nfweave-node', 'c',
    meson_version: '>=0.61',
    default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release', 'debug=true', 'b_lundef=false'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API', '-Wshadow', '-Wno-missing-field-initializers',
    language: 'c')

includes = include_directories('.', 'include')
libraries = [
    dependency('libdpdk', version: '>=22.11', include_type: 'system'),
    dependency('jansson'),
    dependency('libpcap'),
    dependency('numa'),
    dependency('threads'),
    cc.find_library('rte_bus_vdev'),
    cc.find_library('dl', required: false),
    cc.find_library('m', required: false),
]
sources = []
# Each folder adds its parsers' libFuzzer targets, by the name of their file in fuzz/.
fuzzers = []

subdir('runtime')
subdir('flows')
foreach family : ['headers', 'stateful', 'small', 'counting', 'payload', 'tunnel']
    subdir('blocks' / family)
endforeach

# The node is built where it runs. This comes last, as DPDK names an older processor. GCC fills wider
# vectors by way of the stack, and stalls.
native = get_option('native') ? cc.get_supported_arguments('-march=native', '-mprefer-vector-width=256') : []
common = {'include_directories': includes, 'dependencies': libraries, 'c_args': native}

host = static_library('host', shared, kwargs: common)
node = static_library('node', sources, link_whole: host, kwargs: common)
executable('nfweave-node', 'runtime/main.c', link_whole: node, export_dynamic: true, kwargs: common)

switch = []
foreach name : [
    'classifier', 'commit', 'externs', 'frames', 'loader', 'notices', 'registers', 'room', 'switch', 'table',
    'traffic', 'window',
]
    switch += files('..' / 'p4' / 'swx' / name + '.c')
endforeach
executable('nfweave-switch', 'runtime/main.c', switch, link_whole: host, build_by_default: not get_option('fuzzers'),
    kwargs: common)

if get_option('fuzzers')
    foreach name : fuzzers
        executable('fuzz-' + name, 'fuzz' / name + '.c', link_whole: node, link_args: '-fsanitize=fuzzer',
            kwargs: common)
    endforeach
endif
