package model

// Dialect names a batch system whose commands Purser imitates. Package dialect has the tables for each.
type Dialect string

// The dialects.
const (
	Torque  Dialect = "torque"
	OpenPBS Dialect = "openpbs"
	// Cplant is Torque with a different layout for qstat -a.
	Cplant Dialect = "cplant"
)

// Check returns an error unless d is one of the dialects.
func (d Dialect) Check() error {
	if d != Torque && d != OpenPBS && d != Cplant {
		return Errorf(BadValue, "%q is not one of torque, openpbs and cplant", string(d))
	}
	return nil
}
