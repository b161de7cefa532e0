protoc = find_program('protoc-c')
message_headers = []
foreach name : ['otlp', 'pyroscope']
  messages = custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path', meson.current_source_dir(), '--c_out', '@OUTDIR@', '@PLAINNAME@'],
  )
  sources += messages
  message_headers += messages[1]
endforeach

sources += files(
  'endpoint.c',
  'excerpt.c',
  'http.c',
  'labels.c',
  'otlp.c',
  'otlp_request.c',
  'outbox.c',
  'protocol.c',
  'pyroscope.c',
  'variables.c',
)
