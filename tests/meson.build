subdir('driver')
subdir('ops')
subdir('support')
