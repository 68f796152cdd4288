// Package cover is the part of package confine that runs inside the new namespaces: it covers the hidden paths,
// gives up the right to uncover them, and becomes the command.
//
// It runs from init, and imports as little as it can. Go then starts it before the program's large packages,
// whose own start would cost several times as much.
package cover
