// A node as a message. The discovery helper sends one to the daemon, and the daemon to each client.
#pragma once

#include "common/model/node.hpp"
#include "proto/frame.hpp"

namespace pmugate::inline model {

void encode_node(const Node& node, wire::Node::Builder out);

/// Decodes a node. Its `family` is this build's description of the CPU, but its `units` are in the order of the
/// sender's description, which may differ.
Node decode_node(wire::Node::Reader in);

}  // namespace pmugate::inline model
