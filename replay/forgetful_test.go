package replay

// Forgetful returns options under which each lane keeps the state of very few trees.
func Forgetful(options Options) Options {
	options.recentTrees = 1
	return options
}
