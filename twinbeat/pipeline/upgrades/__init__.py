"""Reading what earlier formats stored, as the flat state of the present one."""
