subdir('driver')
subdir('ops')
subdir('support')
subdir('image')
