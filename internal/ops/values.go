package ops

// None is the request or the result of an operation that has none.
type None struct{}

// File is a file that the CLI has read for an operation.
type File struct {
	Name string
	Data []byte
}
