package api

import "purser/core/model"

// Import is the body of POST /v1/import. All of it takes effect, or none.
type Import struct {
	Changes []model.Change `json:"changes,omitempty"`
	// NextJob raises the next job number, unless that is higher already.
	NextJob  int64                 `json:"next_job,omitempty"`
	Standing []StandingReservation `json:"standing,omitempty"`
	// Usage, if there is any, replaces the usage that earlier imports brought.
	Usage []ImportedUsage `json:"usage,omitempty"`
	// DryRun checks the import without applying it.
	DryRun bool `json:"trial,omitempty"`
}

// StandingReservation is a reservation of named nodes that has no end. It replaces the one that an earlier import made
// under its name.
type StandingReservation struct {
	Name string `json:"name"`
	// ACL says which jobs may use the reservation.
	ACL   ReservationACL `json:"guests"`
	Nodes []StandingNode `json:"nodes"`
	// Weekly is in the head's time zone. Without it, the reservation is always open.
	Weekly []WeeklyWindow `json:"weekly,omitempty"`
}

// StandingNode is one node of a StandingReservation.
type StandingNode struct {
	Node string `json:"node"`
	// Cores is how many cores are reserved. The default is the whole node.
	Cores int64 `json:"cores,omitempty"`
}

// ImportedUsage is past use of the cluster, after decay.
type ImportedUsage struct {
	User    string `json:"user"`
	Group   string `json:"group"`
	Account string `json:"account,omitempty"`
	Queue   string `json:"queue,omitempty"`
	QoS     string `json:"qos,omitempty"`
	// Imported is always taken to be true.
	Imported    bool    `json:"imported,omitempty"`
	CoreSeconds float64 `json:"core_seconds"`
}

// NewImportedUsage returns the usage to import for a fair share key.
func NewImportedUsage(c model.FairShareKey, coreSeconds float64) ImportedUsage {
	return ImportedUsage{
		User:        c.User,
		Group:       c.Group,
		Account:     c.Account,
		Queue:       c.Queue,
		QoS:         c.QoS,
		CoreSeconds: coreSeconds,
	}
}

// FairShareKey returns whom the usage is charged to.
func (u *ImportedUsage) FairShareKey() model.FairShareKey {
	return model.FairShareKey{User: u.User, Group: u.Group, Account: u.Account, Queue: u.Queue, QoS: u.QoS}
}

// Import applies many changes, all or none.
func (c *Client) Import(request Import) error {
	_, err := post[struct{}](c, "import", request)
	return err
}
