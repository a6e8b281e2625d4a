// Package protocol connects a cluster's hosts to its heads, and defines the messages between an agent and the leader.
//
// Every connection goes to one port of a head, over TLS. Both ends have a certificate from the cluster's Authority,
// except for a host that is joining, which has a token. The TLS handshake also chooses the Protocol. A head that does
// not lead answers a host with a Redirect.
//
// An agent's connection is a Session, on which it sends a NodeReport and receives a DesiredState.
package protocol
