package check

import "strings"

func (c *checker) noteACL(finding string) {
	c.namedACL = c.namedACL || strings.Contains(finding, "ACL")
}

// summarizeACLs says in a few words what a run needs, for a cluster that has denied nothing.
func (c *checker) summarizeACLs() {
	c.section("ACLs that a run needs, where the cluster has an authorizer (`tidemark check --acls` prints them all as commands)")
	run, _, _ := grants(c.cfg)
	for _, g := range run {
		var operations []string
		for _, op := range g.operations {
			operations = append(operations, op.name)
		}
		resource := g.resource
		if resource != topicResource {
			resource += " prefix"
		}
		c.printf("  %s %s: %s", resource, strings.Join(g.names, ", "), strings.Join(operations, ", "))
	}
}
