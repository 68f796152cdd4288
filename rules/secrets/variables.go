package secrets

import "strings"

// VariablePrefix starts the name of every variable that an env: reference may name.
const VariablePrefix = "SMCTL_SECRET_"

// The variables that hold the keys and the password of the optional services.
const (
	JudgeVariable      = "SMCTL_JUDGE_API_KEY"
	EmbeddingsVariable = "SMCTL_EMBEDDINGS_API_KEY"
	MemgraphVariable   = "SMCTL_MEMGRAPH_PASSWORD"
	QdrantVariable     = "SMCTL_QDRANT_API_KEY"
)

// IsDaemonVariable reports whether an environment variable holds a secret that only the daemon may have.
func IsDaemonVariable(name string) bool {
	switch name {
	case "OP_SERVICE_ACCOUNT_TOKEN",
		"OP_CONNECT_TOKEN",
		"SMCTL_GITHUB_TOKEN",
		"SMCTL_GITHUB_WEBHOOK_SECRET",
		"SMCTL_OIDC_CLIENT_SECRET",
		"SMCTL_DSN",
		"SMCTL_WEBHOOK_URL",
		JudgeVariable,
		EmbeddingsVariable,
		MemgraphVariable,
		QdrantVariable:
		return true
	}
	return strings.HasPrefix(name, VariablePrefix) || strings.HasPrefix(name, "OP_SESSION_")
}
