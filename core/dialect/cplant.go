package dialect

import "purser/core/model"

// cplant is the dialect of Cplant's PBS. It differs from TORQUE's only in the layout of qstat -a, which is in package
// cli/pbs.
var cplant = func() Table {
	table := torque
	table.Name = model.Cplant
	return table
}()
