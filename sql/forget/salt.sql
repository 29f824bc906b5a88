SELECT salt FROM forgetting
