UPDATE files SET stat = $stat WHERE file = $file AND digest = $digest
