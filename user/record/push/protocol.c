#include "record/push/protocol.h"

GBytes *protocol_pack(const ProtobufCMessage *message)
{
	uint8_t *bytes = g_malloc(protobuf_c_message_get_packed_size(message));
	return g_bytes_new_take(bytes, protobuf_c_message_pack(message, bytes));
}
