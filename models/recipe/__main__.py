from stentor.models.recipe.command import main

main()
