// Package api defines the requests and responses of the /v1 routes, and the client that the commands use.
//
// Each file holds one topic: its types, and the Client methods that call its routes. The comments on the types become
// the descriptions in the OpenAPI document, so they are written for users of the API. JSON names never change.
//
// A type that the cluster stores has a twin here, so that the stored form can change without breaking clients. NewX
// converts the model's X to the API's, and a Model method converts back. A twin that has exactly the model's fields
// uses Go's own conversion, which stops compiling when the two come to differ.
package api
