"""Many runs at once. `runner.run_all` takes any picklable calls, and `study` makes them from a study file."""
