# Adds to `sources` and `libraries`.
libraries += cc.find_library('iberty', has_headers: 'libiberty/demangle.h')
