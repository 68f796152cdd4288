package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/scopememory/scopememory/internal/advice/judge"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/rules/secrets"
)

// serviceFlags adds the flags of the outside services that the daemon can do without.
func serviceFlags(cmd *cobra.Command, o *daemon.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Judge.URL, "judge", "",
		"ask the model at this OpenAI-compatible `URL` about each call; its key goes in "+secrets.JudgeVariable)
	flags.StringVar(&o.Judge.Model, "judge-model", "", "the `name` of that model")
	flags.DurationVar(&o.Judge.Timeout, "judge-timeout", judge.DefaultTimeout, "how long a call waits for the judge")
	flags.BoolVar(&o.Judge.Optional, "judge-optional", false, "when the judge fails, let policy alone decide, rather than ask a person")
	flags.StringVar(&o.Graph.Memgraph.URL, "memgraph", "", "mirror the context graph to the Memgraph at this bolt:// `URL`")
	flags.StringVar(&o.Graph.Memgraph.User, "memgraph-user", "", "the `user` there; the password goes in "+secrets.MemgraphVariable)
	flags.StringVar(&o.Graph.Qdrant.Address, "qdrant", "",
		"index the recipes in the Qdrant at this gRPC `address`; its key goes in "+secrets.QdrantVariable)
	flags.StringVar(&o.Graph.Embeddings.URL, "embeddings", "",
		"index them by the model at this OpenAI-compatible `URL`; its key goes in "+secrets.EmbeddingsVariable)
	flags.StringVar(&o.Graph.Embeddings.Model, "embeddings-model", "", "the `name` of that model")
	o.Judge.Key, o.Graph.Embeddings.Key = os.Getenv(secrets.JudgeVariable), os.Getenv(secrets.EmbeddingsVariable)
	o.Graph.Memgraph.Password, o.Graph.Qdrant.Key = os.Getenv(secrets.MemgraphVariable), os.Getenv(secrets.QdrantVariable)
}
